<?php

namespace Aws\Exception;

use RuntimeException;

/** Stands in for the exception of the AWS SDK for PHP. */
class AwsException extends RuntimeException
{
    public function getStatusCode(): int
    {
        return $this->getCode();
    }
}
