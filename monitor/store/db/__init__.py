"""Connections, tables, migrations and locks: what every subject of the store builds on."""
