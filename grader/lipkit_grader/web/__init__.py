"""`lipkit mark`: a Jupyter Server extension for marking one answer at a time.

`app` starts the server, and `handlers` routes each request. `views` renders complete pages, and
`api` routes the requests of the marking page's JavaScript to `session` and `rubric_api`. All reach
the gradebook through `service`. The templates and scripts are in rendering/templates/marking/ and
rendering/static/.
"""
