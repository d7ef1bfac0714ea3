#include "daemon/mailbox.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "metrics/meter.h"

typedef struct {
    GPtrArray *jobs;
    GPtrArray *deliveries;
} Mail;

struct Mailbox {
    GMutex lock;
    Mail arriving;
    Mail taken;
    int fd;
};

Mailbox *mailbox_new(void)
{
    Mailbox *mailbox = g_new(Mailbox, 1);
    *mailbox = (Mailbox){
        .arriving = {g_ptr_array_new(), g_ptr_array_new()},
        .taken = {g_ptr_array_new(), g_ptr_array_new()},
        .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    if (mailbox->fd < 0)
        g_error("eventfd: %s", g_strerror(errno));
    g_mutex_init(&mailbox->lock);
    return mailbox;
}

static void mail_clear(Mail *mail)
{
    g_ptr_array_unref(mail->jobs);
    g_ptr_array_unref(mail->deliveries);
}

void mailbox_free(Mailbox *mailbox)
{
    mail_clear(&mailbox->arriving);
    mail_clear(&mailbox->taken);
    g_mutex_clear(&mailbox->lock);
    close(mailbox->fd);
    g_free(mailbox);
}

static void post(Mailbox *mailbox, Job *job, Delivery **deliveries, size_t count)
{
    g_mutex_lock(&mailbox->lock);
    bool was_empty = mailbox->arriving.jobs->len + mailbox->arriving.deliveries->len == 0;
    if (job != NULL)
        g_ptr_array_add(mailbox->arriving.jobs, job);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(mailbox->arriving.deliveries, deliveries[i]);
    g_mutex_unlock(&mailbox->lock);
    if (was_empty)
        eventfd_write(mailbox->fd, 1);
}

void mailbox_post_job(Mailbox *mailbox, Job *job)
{
    post(mailbox, job, NULL, 0);
}

void mailbox_post_deliveries(Delivery **deliveries, size_t count, void *mailbox)
{
    post(mailbox, NULL, deliveries, count);
}

int mailbox_fd(const Mailbox *mailbox)
{
    return mailbox->fd;
}

void mailbox_hand_over(Mailbox *mailbox, Relay *relay)
{
    eventfd_t posts = 0;
    eventfd_read(mailbox->fd, &posts);
    g_mutex_lock(&mailbox->lock);
    Mail mail = mailbox->arriving;
    mailbox->arriving = mailbox->taken;
    mailbox->taken = mail;
    g_mutex_unlock(&mailbox->lock);

    meter_ended((Delivery **)mail.deliveries->pdata, mail.deliveries->len);
    for (guint i = 0; i < mail.deliveries->len; i++)
        relay_delivery_done(relay, mail.deliveries->pdata[i]);
    for (guint i = 0; i < mail.jobs->len; i++)
        relay_job_done(relay, mail.jobs->pdata[i]);
    g_ptr_array_set_size(mail.deliveries, 0);
    g_ptr_array_set_size(mail.jobs, 0);
}
