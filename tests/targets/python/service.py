"""A service that keeps what it should not, and its own load. Usage: service.py KIND"""
import itertools
import os
import sys
import threading

AUDIT_TRAIL = []


class Visit:
    def __init__(self, path):
        self.path = path
        self.notes = bytes(4000)


def remember(path):
    if len(AUDIT_TRAIL) < 8000:
        AUDIT_TRAIL.append(Visit(path))


def serve_aiohttp():
    import asyncio

    from aiohttp import ClientSession, web

    async def order(request):
        remember(request.path)
        if request.match_info["number"].endswith("7"):
            raise web.HTTPNotFound()
        return web.json_response({"order": await request.json()})

    async def visit(session, port):
        for number in itertools.count():
            async with session.post(f"http://127.0.0.1:{port}/{number}", json=[number]) as reply:
                await reply.read()

    async def main():
        application = web.Application()
        application.router.add_post("/{number}", order)
        runner = web.AppRunner(application)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        async with ClientSession() as session:
            await asyncio.gather(*(visit(session, runner.addresses[0][1]) for _ in range(8)))

    return lambda: asyncio.run(main())


def serve_django():
    import http.client

    import django
    from django.conf import settings

    settings.configure(
        ROOT_URLCONF=__name__, SECRET_KEY="none", ALLOWED_HOSTS=["*"], LOGGING_CONFIG=None,
        MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
    django.setup()
    from django.core.servers import basehttp
    from django.db import connection
    from django.http import HttpResponse
    from django.template import Context, Engine
    from django.urls import path

    def order(request, number):
        remember(request.path)
        with connection.cursor() as cursor:
            cursor.execute("select %s, %s", [number, request.path])
            rows = cursor.fetchall()
        page = Engine().from_string("{% for row in rows %}<p>{{ row|join:', ' }}{% endfor %}")
        return HttpResponse(page.render(Context({"rows": rows})))

    globals()["urlpatterns"] = [path("<int:number>", order)]
    server = basehttp.ThreadedWSGIServer(("127.0.0.1", 0), basehttp.WSGIRequestHandler)
    server.set_app(basehttp.get_wsgi_application())
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def visit():
        for number in itertools.count():
            client = http.client.HTTPConnection(*server.server_address)
            client.request("GET", f"/{number}")
            client.getresponse().read()
            client.close()

    return visit


def serve_numpy():
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy

    def compute():
        generator = numpy.random.default_rng(1)
        for number in itertools.count():
            matrix = generator.random((20, 25))
            numpy.linalg.svd(matrix @ matrix.T)
            numpy.array([Visit(str(n)) for n in range(200)], dtype=object)[::2].copy()
            numpy.unique(numpy.fft.fft(matrix).real.round(1).astype(str))
            remember(matrix[number % 20])

    for visit in AUDIT_TRAIL:
        visit.notes = numpy.ones(500)
    return compute


for number in range(6000):
    remember(f"/{number}")
threading.Thread(target=globals()["serve_" + sys.argv[1]](), daemon=True).start()
while len(AUDIT_TRAIL) < 6010:
    threading.Event().wait(0.01)
print("ready", flush=True)
sys.stdin.read()
os._exit(0)
