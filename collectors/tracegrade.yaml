# The config of the server in compose.yaml.
name: live
evaluators:
  - not_empty
  - no_tool_errors
  - no_tool_loops
