#!/bin/sh
# As in a real checkout, there is no configure until this has run.
cp configure.in configure
