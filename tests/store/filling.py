"""Data folders made in this process."""

import sqlite3
from contextlib import closing

import yaml

from tests.support.traffic import PRICES
from tracegrade.batch.storing import Storing
from tracegrade.cli.config import Config
from tracegrade.cli.store import rules_of
from tracegrade.model.selection import Selection
from tracegrade.otlp.writing import encode_json
from tracegrade.sources import find_parts

MONDAY_NS = 1_799_020_800 * 10**9
HOUR_NS = 3600 * 10**9


def storing(config=PRICES, **options):
    return Storing(rules_of(Config(None, yaml.safe_load(config))), **({"workers": 1} | options))


def fill(folder, records, config=PRICES, selection=None):
    """Returns the data folder, which is inside `folder`."""
    (folder / "sent.jsonl").write_bytes(encode_json(records))
    storing(config).fill(folder / "data", find_parts([folder / "sent.jsonl"]), selection or Selection())
    return folder / "data"


def select(data, query):
    with closing(sqlite3.connect(data / "tracegrade.sqlite")) as db:
        return db.execute(query).fetchall()
