import pytest

from lpsdsl.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a scratch folder; gives its output and its standard error."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *more])
        output, errors = capsys.readouterr()
        assert (stop.value.code or 0) == status, errors
        return output, errors

    return run
