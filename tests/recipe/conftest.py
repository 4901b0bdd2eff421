import shutil

import pytest
from stand_in_checkout import Checkout


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """One run of every stage, for tests that only look at it: the checkout, what was printed, and the calls made."""
    checkout = Checkout(tmp_path_factory.mktemp("first_run"))
    printed = checkout.run("./run.sh", "--nj", "2")
    return checkout, printed, checkout.take_calls()


@pytest.fixture
def finished(checkout, first_run):
    """A checkout with a copy of that run's work directory."""
    shutil.copytree(first_run[0].work, checkout.work)
    return checkout
