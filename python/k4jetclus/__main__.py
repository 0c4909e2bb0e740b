#!/usr/bin/env python
from k4jetclus.cli import main

main()
