import os

from l3m_fast.atomic_file import replacing


def test_a_draft_that_a_kill_left_is_removed_and_one_in_use_is_not(tmp_path):
    target = tmp_path / "out[1].csv"
    kept = [".other.csv.0123abcd.part", ".out[1].csv.mine.part"]
    for name in [*kept, ".out[1].csv.0123abcd.part"]:
        (tmp_path / name).write_text("half")
    with replacing(target) as slow:
        slow.write(b"slow")
        with replacing(target) as quick:
            quick.write(b"quick")
    assert target.read_text() == "slow" and sorted(os.listdir(tmp_path)) == [*kept, target.name]
