"""Short runs of the stress scenarios for ordered reads, bulk reads and job queues."""

from contextlib import ExitStack

import pytest

from tools.stress.queue import Claim, Job, Ledger
from tools.stress.scenarios import SCENARIOS, Trial
from tools.system import HarnessError


@pytest.mark.parametrize("scenario", ["first_rows", "bulk_reads", "job_queue"])
def test_scenario(postgres, scenario):
    with ExitStack() as cleanup:
        trial = Trial(postgres, 1, 2, cleanup)
        SCENARIOS[scenario](trial)
        trial.check_logs()


@pytest.fixture
def ledger():
    ledger = Ledger()
    ledger.add({number: Job(0, (0, number)) for number in (1, 2, 3)})
    ledger.free([1, 2, 3])
    return ledger


def begin(ledger, limit=1):
    return Claim(ledger.now(), [0], limit)


@pytest.mark.parametrize("is_done", [False, True])
def test_a_job_may_not_be_claimed_twice(ledger, is_done):
    ledger.report(begin(ledger), [1])
    if is_done:
        ledger.finish([1])
    with pytest.raises(HarnessError, match="claimed twice"):
        ledger.report(begin(ledger), [1])


@pytest.mark.parametrize("returned", [[2], []])
def test_a_free_job_may_not_be_passed_over(ledger, returned):
    ledger.report(begin(ledger), returned)
    with pytest.raises(HarnessError, match="passed over"):
        ledger.report(begin(ledger), [1])


def test_a_job_that_another_claim_had_locked_may_be_passed_over(ledger):
    first, second = begin(ledger), begin(ledger)
    ledger.report(second, [2])
    ledger.report(first, [1])
    ledger.release([1])
    ledger.free([1], first.began)
    ledger.report(begin(ledger), [1])
