from docspot.utils.atomic_file import create_draft_file


def test_create_draft_file_is_beside_target_with_default_permissions_and_is_deleted(tmp_path):
    ordinary_path = tmp_path / "ordinary"
    ordinary_path.touch()
    with create_draft_file(tmp_path) as path:
        assert (path.parent, path.stat().st_mode) == (tmp_path, ordinary_path.stat().st_mode)
    assert list(tmp_path.iterdir()) == [ordinary_path]
