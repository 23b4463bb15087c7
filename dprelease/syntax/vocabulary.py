"""The names of the functions that SQL may call. None reads a file, a setting or a clock."""

# Each aggregate that can be measured across units, by its spellings.
MEASURED = {
    "count": "count", "count_if": "count", "countif": "count", "sum": "sum", "avg": "avg",
    "mean": "avg", "var": "var", "variance": "var", "var_samp": "var", "var_pop": "var_pop",
    "stddev": "stddev", "std": "stddev", "stdev": "stddev", "stddev_samp": "stddev",
    "stddev_pop": "stddev_pop", "median": "quantile", "quantile": "quantile",
    "quantile_cont": "quantile", "quantile_disc": "quantile", "percentile": "quantile",
    "percentile_cont": "quantile", "percentile_disc": "quantile", "corr": "corr",
    "covar": "covar", "covar_samp": "covar", "covar_pop": "covar_pop",
}  # fmt: skip
# These also work on the rows of one unit.
AGGREGATES = MEASURED | {"min": "min", "max": "max", "bool_or": "max", "bool_and": "min"}
RANKS = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile")
NEIGHBOURS = ("lag", "lead", "first_value", "last_value")
TIME_PARTS = (
    "year", "quarter", "month", "week", "weekofyear", "day", "dayofmonth", "dayofweek", "dayofyear",
    "isodow", "hour", "minute", "second",
)  # fmt: skip
ON_ROWS = (
    "abs", "ceil", "ceiling", "coalesce", "concat", "contains", "date", "date_diff", "datediff",
    "date_part", "date_trunc", "dayname", "ends_with", "exp", "floor", "greatest", "if", "ifnull",
    "instr", "least", "left", "length", "ln", "log", "log10", "log2", "lower", "ltrim", "mod",
    "monthname", "nullif", "pow", "power", "replace", "right", "round", "rtrim", "sign",
    "split_part", "sqrt", "starts_with", "strftime", "strpos", "substr", "substring", "trim",
    "trunc", "upper", "width_bucket", *TIME_PARTS,
)  # fmt: skip
# Only over a noisy result or a public table.
OTHER_AGGREGATES = (
    "any_value", "arg_max", "arg_min", "first", "last", "max_by", "min_by", "mode", "product",
    "regr_intercept", "regr_r2", "regr_slope", "string_agg",
)  # fmt: skip
ON_RESULTS = (
    "concat_ws", "format", "grouping", "last_day", "lpad", "make_date", "nth_value", "printf",
    "regexp_extract", "regexp_matches", "regexp_replace", "reverse", "rpad",
)  # fmt: skip
CALLS = frozenset((*AGGREGATES, *RANKS, *NEIGHBOURS, *ON_ROWS, *OTHER_AGGREGATES, *ON_RESULTS))
