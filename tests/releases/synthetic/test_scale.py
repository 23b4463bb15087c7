import pandas as pd
import pytest

from dprelease import releases
from dprelease.engines import row_scan
from dprelease.releases.synthetic import result


@pytest.mark.parametrize("method", ["auto", "pca", "privbayes"])
def test_rows_in_blocks_give_the_release_that_held_rows_give(staff, monkeypatch, method):
    held = releases.synthetic(staff[1], epsilon=1, seed=0, method=method).table
    monkeypatch.setattr(row_scan, "MOST_HELD_CELLS", 0)
    monkeypatch.setattr(row_scan, "BLOCK_ROWS", 1500)
    assert releases.synthetic(staff[1], epsilon=1, seed=0, method=method).table.equals(held)


def test_rows_past_the_tables_room_are_written_in_batches(staff, ledger, monkeypatch, tmp_path):
    monkeypatch.setattr(result, "MOST_VALUES", 2000)
    monkeypatch.setattr(result, "_BATCH_VALUES", 1200)
    release = releases.synthetic(staff[1], epsilon=1, seed=0, rows=1200, method="mst")
    assert [len(batch) for batch in release.batches()] == [500, 300, 300, 100]
    whole = pd.concat(release.batches(), ignore_index=True)
    assert not whole.duplicated().any()
    for name, read in (("all.csv", pd.read_csv), ("all.parquet", pd.read_parquet)):
        ledger.show(release.record["entry"]).save(tmp_path / name)
        pd.testing.assert_frame_equal(read(tmp_path / name), whole, check_dtype=False)
        assert [found.part for found in ledger.match(tmp_path / name)] == ["all rows"]
    assert release.to_csv() == (tmp_path / "all.csv").read_text()
