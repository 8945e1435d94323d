"""The bodies that model APIs and frameworks exchange, each parsed here whichever dialect carries it."""
