#!/bin/sh
# A stand-in for a trainer: it copies the images of $1 to $2, and notes the call.
echo "$2" >> calls.txt
cp -R "$1" "$2"
