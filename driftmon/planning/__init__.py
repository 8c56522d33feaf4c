"""From a config and the tables' schemas to a plan of what to read and check. No feature is read here."""
