"""Lets pip install the repository's root, as from a git URL, by building the package in python/."""

import os

os.chdir("python")

from setuptools.build_meta import *  # noqa: E402, F403
