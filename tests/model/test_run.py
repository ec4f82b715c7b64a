from hub.model import run as transitions
from hub.model.job import Submission
from hub.model.run import Ending, Reason, State
from tests.support.samples import KEY, admitted, job, queued, running

SUCCESS = Ending(State.SUCCEEDED, None, "")


def test_the_first_outcome_is_final():
    stopped = transitions.stop(running(), 1, give_up=False)
    assert transitions.finish(transitions.conclude(stopped, SUCCESS, 2), None, 3).state is State.STOPPED
    succeeded = transitions.conclude(running(), SUCCESS, 1)
    assert transitions.finish(transitions.stop(succeeded, 2, give_up=False), None, 3).state is State.SUCCEEDED


def test_a_stop_that_overtakes_admission_or_init_wins():
    stopped = transitions.stop(queued(), 1, give_up=False)
    assert transitions.admit(stopped, (("node1", {}),), 2) == stopped
    assert (stopped.settled, stopped.ending.reason) == (True, Reason.REQUESTED)
    stopping = transitions.stop(admitted(), 1, give_up=False)
    assert transitions.begin(stopping, 2) == transitions.withdraw(stopping) == stopping


def test_a_withdrawn_run_is_admitted_again_only_once_its_pods_are_gone():
    withdrawn = transitions.withdraw(admitted())
    assert transitions.admit(withdrawn, (("node1", {}),), 2).state is State.QUEUED
    assert transitions.admit(transitions.release(withdrawn), (("node1", {}),), 2).state is State.STARTING


def test_stamps_grow_even_if_the_clock_does_not():
    second = transitions.create("b", "s", KEY, 2, Submission(job()), queued().stamp, now=50)
    assert (second.number, second.stamp) == (2, 101)


def test_giving_up_silences_no_ending_that_came_before():
    for ended in (transitions.conclude(running(), SUCCESS, 1), transitions.stop(running(), 1, give_up=False)):
        assert transitions.stop(ended, 2, give_up=True).ending == ended.ending
