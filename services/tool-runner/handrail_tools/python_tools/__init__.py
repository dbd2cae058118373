"""The Python files and modules that `handrail.toml` lists, each in a worker process.

In the runner, `workers` keeps a `process` going for each entry, and offers a `tool` for each of
its tools. `inside/` is what runs in that process, and `messages` is what the two say.
"""
