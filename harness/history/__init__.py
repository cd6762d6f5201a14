"""Features from the history of recurring entities, such as cards and merchants, with no look-ahead."""
