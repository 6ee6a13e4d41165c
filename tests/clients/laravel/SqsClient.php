<?php

namespace Aws\Sqs;

use ArrayObject;
use Aws\Exception\AwsException;

/**
 * Stands in for the client of the AWS SDK for PHP, which Debian does not package.
 * Each call is added to calls.jsonl, signed by curl, and posted to its queue's URL.
 */
class SqsClient
{
    private array $middleware = [];

    public function __construct(private array $config) {}

    public function getHandlerList(): self
    {
        return $this;
    }

    public function appendBuild(callable $middleware): void
    {
        $this->middleware[] = $middleware;
    }

    public function __call(string $method, array $arguments): Result
    {
        $handler = fn (array $command) => $this->post(
            ucfirst($method), $arguments[0], $command['@context']['signing_service'] ?? 'sqs'
        );
        foreach ($this->middleware as $wrap) {
            $handler = $wrap($handler);
        }

        return $handler($arguments[0], null);
    }

    private function post(string $action, array $members, string $service): Result
    {
        file_put_contents('calls.jsonl', json_encode([$action, $members, $service])."\n", FILE_APPEND);
        $key = $this->config['credentials'] ?? ['key' => 'role', 'secret' => 'role'];
        $curl = curl_init($members['QueueUrl']);
        curl_setopt_array($curl, [
            CURLOPT_AWS_SIGV4 => "aws:amz:{$this->config['region']}:$service",
            CURLOPT_USERNAME => $key['key'],
            CURLOPT_PASSWORD => $key['secret'],
            CURLOPT_HTTPHEADER => [
                'Content-Type: application/x-amz-json-1.0',
                "X-Amz-Target: AmazonSQS.$action",
            ],
            CURLOPT_POSTFIELDS => json_encode($members),
            CURLOPT_RETURNTRANSFER => true,
        ]);
        $answer = curl_exec($curl);
        $status = curl_getinfo($curl, CURLINFO_RESPONSE_CODE);
        if ($status !== 200) {
            throw new AwsException($answer ?: curl_error($curl), $status);
        }

        return new Result(json_decode($answer, true) + ['Messages' => null]);
    }
}

class Result extends ArrayObject
{
    public function get(string $member): mixed
    {
        return $this[$member];
    }
}
