import pytest

from dellcli import check_component


@pytest.mark.parametrize("name", ["pixels", "one-button", "minatar"])
def test_it_keeps_the_contract(name):
    assert check_component(name) == []
