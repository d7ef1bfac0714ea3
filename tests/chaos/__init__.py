"""`make chaos`: faults on real processes and servers under steady load, and a check of what arrived."""
