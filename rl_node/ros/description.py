"""Prints the URDF that a running driver has latched on the topic that is named."""

import sys
import time

from std_msgs.msg import String

from rl_node.ros.runtime import LATCHED, drain, inbox, plain_node

PATIENCE = 8.0  # s

if __name__ == "__main__":
    with plain_node("rl_description", []) as (node, _):
        descriptions, deadline = inbox(node, String, sys.argv[1], LATCHED), time.monotonic() + PATIENCE
        while not (messages := drain(descriptions)):
            if time.monotonic() > deadline:
                sys.exit(f"no description came on {descriptions.topic_name} in {PATIENCE:g} s: start the driver")
            time.sleep(0.02)
        print(messages[-1][0].data)
