"""Runs one instance of a Python function. It needs only the package pulsar-client.

The supervisor starts this package's folder with python3, and talks to it in lines of JSON: see channel.py.
"""
