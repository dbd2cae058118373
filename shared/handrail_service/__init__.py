"""The plumbing that the three services share. Not part of the public interface.

Imports point down this list.

    web             The route table, and what surrounds each HTTP request
    continuity      Noticing a restored database, or a file of policies that has gone
    internal        What the review service and the tool runner say to each other
    mentions        Finding some text in what a service stores
    outbox          Messages that are stored with a change, and sent afterwards
    storage         PostgreSQL: the pool, writing, paging and migrations
    stream          Reading RabbitMQ's event stream with no silent gap
    checks          Running a costly check in a child process
    policy_checks   Finding mistakes in a file of policies
    cel             The language of conditions
    process         Starting, background jobs, health, logs and fair shares
    identity        Who is calling
    configuration   Settings, and `handrail.toml`
"""
