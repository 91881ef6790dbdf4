"""Which slots are done, and the record of each job."""
