import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, exactly as given, and returns the path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
