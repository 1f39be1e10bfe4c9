"""Compiled counting: encodes columns as ranks, and counts the rows that each possible condition covers.

`rulewright.search.SearchSpace` reaches this package through the hook `rulewright_counting`.

- `forms` lists the kinds of test, such as an upper bound or a set of categories.
- `columns` merges the columns that refiners offer, and `encoding` turns their values into ranks.
- `counter` drives the kernels of `kernels` and `value_sets`, which count the candidates of one search step.
- `filtering` finds the rows that pass a test.
"""
