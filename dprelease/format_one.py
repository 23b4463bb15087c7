"""What format 1 called trusted functions and the fields of their arguments.

Stored digests were made from these spellings, so they are never edited.
"""

_FUNCTIONS_BY_MODULE = {
    "metering.meter": "cells",
    "metering.partition": "group_sums",
    "releases.graph.measures": (
        "edge_count node_degrees degree_profile block_counts inner_degrees_and_blocks "
        "region_counts neighbour_sums eigenvalues triangle_count ladder_width adjacency "
        "triangle_ladder propagation capped_edge_count capped_profile cap_scores"
    ),
    "releases.histogram.depth": "balance_scores",
    "releases.histogram.line": "lined_up bucketed",
    "releases.histogram.methods.dawa": "noisy_partition",
    "releases.histogram.methods.efpa": "truncation_scores",
    "releases.histogram.methods.filter": "occupied high_pass",
    "releases.histogram.methods.mwem": "misses box_total",
    "releases.histogram.methods.php": "cut_scores partition_scores",
    "releases.histogram.methods.structurefirst": "boundaries",
    "releases.histogram.task": "grand_total",
    "releases.inference.linear": "transformed",
    "releases.patterns.clipping": "holdings loads_of limit_scores clipped_supports clipped_off",
    "releases.patterns.collection": "record_count supports candidate_supports",
    "releases.patterns.grouping": "complete basket_counts by_basket",
    "releases.patterns.itemsets": "baskets basis_cells",
    "releases.patterns.methods.places": "occupied_cells growing",
    "releases.patterns.methods.privbasis": "item_count_scores",
    "releases.patterns.sequences": "sequences child_supports run_supports",
    "releases.patterns.stays": "stay_cells node_counts",
    "releases.patterns.subgraphs": "graphs",
    "releases.queries.blocks": "looked_up looked_up_sparsely weighted_counts",
    "releases.queries.quantiles": "rank_scores",
    "releases.queries.streams": "distance",
    "releases.series.methods.dft": "fourier",
    "releases.series.methods.fast": "sampling",
    "releases.series.methods.tree": "closing_nodes",
    "releases.series.task": "window",
    "releases.spatial.methods.kd": "median_scores position_sums",
    "releases.spatial.methods.privtree": "splitting",
    "releases.spatial.plan": "located",
    "releases.synthetic.statistics": (
        "row_count bin_counts tick_counts precision_counts coded marginal misfits cell_errors"
        " dependences products one_cluster reassigned slice_counts cluster_sums"
    ),
    "valuation.summary": "class_counts",
    "valuation.tilt": "total_pull",
}
FUNCTIONS = {
    name: f"dprelease.{module}.{name}"
    for module, names in _FUNCTIONS_BY_MODULE.items()
    for name in names.split()
}

DATACLASSES = {
    "Amount": "column low high step centre power",
    "Ballot": "order groups start weights balance",
    "Bins": "scale starts",
    "Coding": "size low found",
    "DecimalScale": "column decimals",
    "Dendrogram": "order spans children",
    "Direction": "scores cuts",
    "Domain": "levels",
    "EdgeAxis": "column edges",
    "Guesses": "scopes counts",
    "KeyAxis": "column keys",
    "Lattice": "corner far_corner sides shape",
    "Limits": "groups rows_per_group axes",
    "RowCount": "",
    "Sensitivity": "l1 l2_squared linf l0 spread monotone",
    "StepAxis": "column start step count",
    "TextScale": "column keys",
    "TimeScale": "column step",
    "UnitCount": "",
    "WholeScale": "column",
}

_COLUMN = "name nullable missing description from_data source prefix lookup"
COLUMNS = {
    "integer": ("IntegerColumn", f"{_COLUMN} min max type"),
    "float": ("FloatColumn", f"{_COLUMN} min max type decimals"),
    "datetime": ("DatetimeColumn", f"{_COLUMN} type min max timezone format"),
    "date": ("DatetimeColumn", f"{_COLUMN} type min max timezone format"),
    "category": ("CategoryColumn", f"{_COLUMN} type values other"),
    "text": ("TextColumn", f"{_COLUMN} type"),
}
