"""The models and inputs of the benchmark suite, made on demand in a folder outside the checkout.

`cases` is the table to start from. Nothing is imported here, because `pytorch` and `tensorflow`
run in environments that have none of the other modules' dependencies.
"""
