"""Job definitions, their dates, and one thin runner per engine."""
