import signal

import pytest

from rl_node.signals import shutdown_flag


@pytest.mark.timeout(20)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_comes_while_the_flags_lock_is_held_still_sets_it(number):
    with shutdown_flag() as flag:
        with flag._cond:  # as it is while an earlier signal sets the flag
            signal.raise_signal(number)
        assert flag.wait(10)
