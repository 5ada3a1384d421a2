"""The error messages and exit statuses that all commands share."""

import pytest

pytestmark = pytest.mark.usefixtures("three_page_drawing")


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_message"),
    [
        (["index", "missing"], 1, "missing does not exist"),
        (["info"], 1, "There is no index at index.docspot"),
        (["remove", "plans"], 1, "There is no index"),
        (["remove", "plans", "--pages", "3-1"], 2, "not a list of pages"),
        (["index", "plans", "--index", "plans/[red] é.tif"], 1, "is not a docspot index"),
    ],
)
def test_main_prints_one_error_line_and_creates_no_file(
    docspot, tmp_path, arguments, expected_status, expected_message
):
    result = docspot(*arguments)
    assert (result.status, result.output, result.errors.count("\n")) == (expected_status, "", 1)
    assert expected_message in result.errors
    assert len(list(tmp_path.rglob("*"))) == 2


@pytest.mark.parametrize("arguments", [["index", "plans", "--jobs", "0"], ["index"], ["unknown-command"]])
def test_main_exits_with_status_2_on_usage_error(docspot, arguments):
    assert docspot(*arguments).status == 2


def test_main_escapes_control_characters_in_file_names(docspot):
    assert docspot("index", "a\x1b[2J\n.png").errors == "a\\x1b[2J\\n.png does not exist. Check the path.\n"
