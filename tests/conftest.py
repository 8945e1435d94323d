import os
import signal

from hypothesis import HealthCheck, settings

# A background shell starts us with Ctrl-C ignored, and our subprocesses would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No library under test may call home.
os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    DO_NOT_TRACK="1",
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    LANGSMITH_TRACING="false",
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
