#!/usr/bin/env python3
"""Emits the length of each word."""
import sys

for line in sys.stdin:
    for word in line.split():
        print(len(word))
