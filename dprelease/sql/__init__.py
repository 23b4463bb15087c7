"""The one SQL front end: for queries, views and `where`.

`binder` takes a query apart into unit-local steps, measurements and post-processing. Privacy rests
only on `terms` (expressions that no row can make fail) and `steps` (which keep units apart by
construction). The rest resolves names, words refusals, and works on public or noisy values.
"""
