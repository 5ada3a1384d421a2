import json
import shlex
import sys


def test_run_demo_counts_samples_and_prints_output_directory(docspot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = docspot("demo")
    assert result.status == 0
    assert "docspot-demo" in result.output
    assert len(list(tmp_path.glob("docspot-demo/pictures/*.png"))) == 4
    eval_command = next(line for line in result.output.splitlines() if "docspot eval" in line)
    arguments = eval_command.partition("docspot eval")[2].split()
    assert json.loads(docspot("eval", *arguments, "--format", "json").output)["mean"]["F1"] >= 0.95


def test_run_demo_suggests_interpreter_if_docspot_is_not_on_path(docspot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    serve_command = docspot("demo", "--out", "my demo").output.splitlines()[-1]
    words = [word.strip('"') for word in shlex.split(serve_command, posix=False)]
    assert words[:-1] == [sys.executable, "-m", "docspot", "serve", "--index"]
    assert (tmp_path / words[-1]).is_file()


def test_run_demo_rejects_directory_with_other_files(docspot, tmp_path):
    (tmp_path / "truth.json").write_text("user data", encoding="utf-8")
    assert docspot("demo", "--out", tmp_path).status == 2
    assert [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()] == ["user data"]
