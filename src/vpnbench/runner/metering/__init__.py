"""Keep time through a trial, and read what the hosts used."""
