"""Speed and memory against their targets: python -m benchmarks.speed [NAME...]

Each public module here is a topic, with a function `run(scale)` that prints Markdown.
"""
