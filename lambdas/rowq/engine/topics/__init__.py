"""Topics: a cached record of subscriptions, and one ordinary send for each that matches."""
