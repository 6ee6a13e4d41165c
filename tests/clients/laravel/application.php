<?php

// As much of a Laravel application as its queue needs, around the page's files in the working folder.

namespace App {
    class Invoices
    {
        public function send(string $customer): void
        {
            if (getenv('MAIL_IS_DOWN')) {
                throw new \RuntimeException('mail is down');
            }
            echo "sent to $customer\n";
        }
    }
}

namespace {
    use Illuminate\Container\Container;
    use Illuminate\Contracts;
    use Illuminate\Queue\Capsule\Manager as Queue;
    use Illuminate\Queue\Worker;
    use Illuminate\Queue\WorkerOptions;
    use Illuminate\Support\Facades\Facade;

    function env(string $name, ?string $default = null): ?string
    {
        return getenv($name) ?: $default;
    }

    require 'Illuminate/Bus/autoload.php';
    require 'Illuminate/Events/autoload.php';
    require 'Illuminate/Queue/autoload.php';
    require __DIR__.'/AwsException.php';
    require __DIR__.'/SqsClient.php';
    require 'app/Throttling.php';
    require 'app/Jobs/SendInvoice.php';
    require 'app/Providers/RowqServiceProvider.php';
    require 'app/Providers/TurnsServiceProvider.php';

    class Printer implements Contracts\Debug\ExceptionHandler
    {
        public function error(string $line): void
        {
            echo "logged: $line\n";
        }

        public function report(Throwable $error)
        {
            echo "reported: {$error->getMessage()}\n";
        }

        public function shouldReport(Throwable $error)
        {
            return true;
        }

        public function render($request, Throwable $error) {}

        public function renderForConsole($output, Throwable $error) {}
    }

    /** `queue:work --stop-when-empty` */
    function work(string $queues = 'default', string $name = 'default'): void
    {
        $app = Container::getInstance();
        $events = $app[Contracts\Events\Dispatcher::class];
        (new Worker($app['queue'], $events, $app['log'], fn () => false))
            ->setName($name)
            ->daemon(null, $queues, new WorkerOptions(sleep: 0, stopWhenEmpty: true));
    }

    $app = Container::getInstance();
    $capsule = new Queue($app);
    $capsule->setAsGlobal();
    $app['queue'] = $capsule->getQueueManager();
    $app['log'] = new Printer();
    $app->instance(Contracts\Container\Container::class, $app);
    $app->instance(Contracts\Events\Dispatcher::class, new Illuminate\Events\Dispatcher($app));
    $app->instance(Contracts\Bus\Dispatcher::class, new Illuminate\Bus\Dispatcher($app));
    Facade::setFacadeApplication($app);

    $config = require 'config/queue.php';
    $app['config']['queue.default'] = $config['default'];
    foreach ($config['connections'] as $name => $connection) {
        $capsule->addConnection($connection, $name);
    }
    (new App\Providers\RowqServiceProvider($app))->boot();
    (new App\Providers\TurnsServiceProvider($app))->boot();
}
