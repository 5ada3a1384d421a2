import pytest

from docspot.errors import BadQuery, UsageError
from docspot.search.queries import (
    Cutout,
    normalize_queries,
    parse_example,
    parse_page_reference,
    read_library,
)


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("valve.png", "valve.png"),
        ("valve@2x.png", "valve@2x.png"),
        ("plan.pdf#3@1,2,30.5,40", Cutout("plan.pdf", (1, 2, 30.5, 40), 3)),
        (r"C:\jobs #4\a@b.png@1, 2, 3, 4", Cutout(r"C:\jobs #4\a@b.png", (1, 2, 3, 4), 1)),
    ],
)
def test_parse_example_returns_path_or_cutout(text, expected):
    assert parse_example(text) == expected


def test_parse_example_prefers_existing_file_to_box_syntax(tmp_path):
    create_files(tmp_path, "valve@1,5.png")
    assert parse_example(str(tmp_path / "valve@1,5.png")) == str(tmp_path / "valve@1,5.png")


@pytest.mark.parametrize("box", ["1,2,3", "5,5,1,9", "1,2,3,x", "0,0,inf,4", "nan,0,1,1"])
def test_parse_example_rejects_invalid_box(box):
    with pytest.raises(UsageError, match="x0,y0,x1,y1"):
        parse_example(f"plan.pdf@{box}")


def test_read_library_returns_symbol_per_crop_and_directory(tmp_path):
    create_files(
        tmp_path,
        "door.PNG",
        "valve/a.png",
        "valve/b.jpg",
        "valve/Not/c.png",
        "valve.png",
        "notes.txt",
        "._door.png",
    )
    library = {
        query.name: (
            [path.name for path in query.examples],
            [path.name for path in query.counter_examples],
            query.competes,
        )
        for query in read_library(tmp_path)
    }
    assert library == {
        "door": (["door.PNG"], [], True),
        "valve": (["a.png", "b.jpg", "valve.png"], ["c.png"], True),
    }


def test_read_library_reads_nested_directories(tmp_path):
    create_files(
        tmp_path,
        "door.gif",
        "power/duplex/a.jfif",
        "power/duplex/not/old/b.png",
        "power/gfi/c.png",
        "valve/d.png",
        "valve/scans/2019/e.png",
    )
    (tmp_path / "empty").mkdir()
    library = {
        query.name: ([path.stem for path in query.examples], [path.stem for path in query.counter_examples])
        for query in read_library(tmp_path)
    }
    assert library == {
        "door": (["door"], []),
        "power/duplex": (["a"], ["b"]),
        "power/gfi": (["c"], []),
        "valve": (["d", "e"], []),
        "empty": ([], []),
    }


def test_read_library_warns_of_unsupported_image(tmp_path, caplog):
    create_files(tmp_path, "door.png", "valve.heic", "notes.txt", "Thumbs.db")
    assert [query.name for query in read_library(tmp_path)] == ["door"]
    [message] = caplog.messages
    assert "valve.heic is not used as a crop" in message


def test_read_library_rejects_directory_without_crops(tmp_path):
    with pytest.raises(BadQuery, match="holds no crops"):
        read_library(tmp_path)


def test_normalize_queries_deduplicates_names_without_competition():
    queries = normalize_queries(["a/door.png", "b/door.png", "b/door.png", "valve.png"])
    assert [query.name for query in queries] == ["a/door", "b/door", "b/door (2)", "valve"]
    assert not any(query.competes for query in queries)


def test_read_library_keeps_counter_examples_of_symbol_directory(tmp_path):
    example = tmp_path / "outlet" / "upright.png"
    counter_example = tmp_path / "outlet" / "not" / "switched.png"
    counter_example.parent.mkdir(parents=True)
    example.touch()
    counter_example.touch()
    (query,) = read_library(tmp_path / "outlet")
    assert (query.name, query.examples, query.counter_examples) == ("outlet", (example,), (counter_example,))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("plan.pdf", ("plan.pdf", None)),
        ("plan.pdf#12", ("plan.pdf", 12)),
        ("#2", ("", 2)),
        ("job #4/plan#1.pdf#3", ("job #4/plan#1.pdf", 3)),
        ("plan.pdf#x", ("plan.pdf#x", None)),
    ],
)
def test_parse_page_reference_splits_off_page_number(text, expected):
    assert parse_page_reference(text) == expected
