"""The demo's data: the Adult census table, credited in README.md, and a made-up clinic."""

from pathlib import Path

ADULT = Path(__file__).with_name("adult.csv.gz")
ADULT_SCHEMA = Path(__file__).with_name("adult.yaml")
CLINIC_SCHEMA = Path(__file__).with_name("clinic.yaml")
TABLES = Path(__file__).with_name("tables.yaml")
