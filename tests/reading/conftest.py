from tests.ledger.conftest import postgres_url as postgres_url
