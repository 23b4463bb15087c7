"""The one SQL front end: for queries, views and `where`.

`binder` takes a query apart into unit-local steps, measurements and post-processing. Privacy rests
on `terms` (expressions that no row can make fail, if they are built with the right types), `steps`
(which keep units apart by construction) and `running`. Where rows are measured one by one, it also
rests on `joins` and `listing` to show that each row meets at most one public row. The rest resolves
names, words refusals, and works on public or noisy values.
"""
