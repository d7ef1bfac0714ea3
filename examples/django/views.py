import json

from django.conf import settings
from django.db import IntegrityError, connection, transaction
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from standardwebhooks import Webhook, WebhookVerificationError

import outbox


def place_order(request: HttpRequest) -> HttpResponse:
    """The producer."""
    order = json.loads(request.body)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("INSERT INTO orders (id, quantity) VALUES (%(id)s, %(quantity)s)", order)
        outbox.enqueue("order.created", order["id"], order)
        cursor.execute("UPDATE stock SET items = items - %(quantity)s", order)
    return HttpResponse(status=201)


def ship(request: HttpRequest) -> HttpResponse:
    """The consumer. Any exception that it does not catch is a 500, which the relay retries."""
    try:
        order = Webhook(settings.WEBHOOK_SECRET).verify(request.body, dict(request.headers))
        keys = dict.fromkeys([request.headers["webhook-id"], request.headers["idempotency-key"].strip('"')])
        with transaction.atomic(), connection.cursor() as cursor:
            first = all(outbox.claim("shipping", key, request.body) for key in keys)
            if first:
                cursor.execute("INSERT INTO shipments (order_id, quantity) VALUES (%(id)s, %(quantity)s)", order)
    except WebhookVerificationError:
        return HttpResponse("bad signature", status=401)
    except outbox.Conflict:
        return HttpResponse("the key was used for another payload", status=409)
    except IntegrityError:
        return HttpResponse("the shipment breaks a constraint", status=422)
    return HttpResponse(status=201 if first else 200)


urlpatterns = [path("orders", place_order), path("shipping", csrf_exempt(ship))]
