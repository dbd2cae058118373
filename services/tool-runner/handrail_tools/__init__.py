"""The tool runner: tools behind checks of the caller, and behind approvals.

Each folder is a feature, and imports point down this list:

    app, main                                           wire everything, once
    mcp_endpoint                                        calls, over MCP
    builtin_tools, erasure, restores, policies, audit
    calls                                               what a caller asks, over REST
    running                                             from the queue to a result
    reviews, restrictions                               what a call must get past
    operations                                          the record of a stored call
    mcp_servers, python_tools, rest_services            where tools come from
    providers                                           their formats
    connections                                         users' own accounts, and their tokens
    toolbox                                             the tools on offer, and dispatching one
"""
