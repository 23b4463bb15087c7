"""What a release says of the schema's weights."""

from dprelease.schema import Schema


def weight_notes(schema: Schema) -> list[str]:
    """For a release that honours the survey weight."""
    if schema.survey_weight is None:
        return []
    return [
        f"Counts are weighted by {schema.survey_weight}, so they estimate the population. The "
        "respondent is what is protected. Intervals cover the added noise, not sampling error."
    ]
