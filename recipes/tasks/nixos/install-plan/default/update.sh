#!/bin/sh
exec sh ./install.sh
