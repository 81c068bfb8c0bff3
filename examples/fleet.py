#!/usr/bin/env python3
"""Checks many hosts at once, and names those that need action: fleet.py gpu1 ssh://me@gpu2"""

import sys

import gpuferry

nodes = gpuferry.fleet(sys.argv[1:]).check().outliers()
print(nodes)
sys.exit(any(node["state"] == "needs-action" for node in nodes.rows()))
