#!/bin/sh
# The local date. It changes once a day, which wakes the decider for daily goals.
date '+{"signal": {"date": "%Y-%m-%d"}}'
