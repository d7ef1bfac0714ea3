from django.core.management import execute_from_command_line
from django.db.transaction import TransactionManagementError
from django.http import HttpRequest, HttpResponse
from django.urls import path

import outbox
import views


def enqueue(_: HttpRequest) -> HttpResponse:
    try:
        outbox.enqueue("order.created", "outside", 1)
    except TransactionManagementError:
        return HttpResponse("refused")
    return HttpResponse("accepted")


views.urlpatterns.append(path("outside", enqueue))
execute_from_command_line()
