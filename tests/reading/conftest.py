from tests.ledger.conftest import new_postgres as new_postgres
from tests.ledger.conftest import postgres_url as postgres_url
