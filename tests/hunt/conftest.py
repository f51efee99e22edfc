import pytest

from tests.hunt.hunts import shelf_wheel


@pytest.fixture(scope="session")
def broken_shelf(tmp_path_factory):
    return shelf_wheel(tmp_path_factory.mktemp("broken"), "1.0", is_sound=False)


@pytest.fixture(scope="session")
def sound_shelf(tmp_path_factory):
    return shelf_wheel(tmp_path_factory.mktemp("sound"), "1.1", is_sound=True)
