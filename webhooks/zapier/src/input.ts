import type { ZObject } from 'zapier-platform-core';

// A field that is mapped from an earlier step may hold a number, text or nothing, whatever its type.
type Value = string | number | boolean | null | undefined;

export function textOf(value: Value): string | undefined {
  return String(value ?? '').trim() || undefined;
}

export function isYes(value: Value): boolean {
  return /^(true|yes)$/i.test(textOf(value) ?? '');
}

export function numberOf(z: ZObject, label: string, value: Value): number | undefined {
  if (textOf(value) === undefined) return undefined;
  if (!Number.isFinite(Number(value))) throw new z.errors.Error(`${label} must be a number.`);
  return Number(value);
}

export function millisecondsOf(z: ZObject, label: string, value: Value): number | undefined {
  const seconds = numberOf(z, label, value);
  return seconds === undefined ? undefined : Math.ceil(seconds * 1000);
}

export function instantOf(z: ZObject, label: string, value: Value): number | undefined {
  const text = textOf(value);
  if (text === undefined) return undefined;
  const instant = Date.parse(text);
  if (Number.isNaN(instant)) throw new z.errors.Error(`${label} must be a date and time.`);
  return instant;
}

type Json = { fields?: Record<string, unknown>; json?: string };

/** Reads the pair of fields "label" and "label as JSON". It gives text, so that what the user wrote is what is stored. */
export function jsonOf(z: ZObject, label: string, { fields = {}, json = '' }: Json): string | undefined {
  const hasFields = Object.keys(fields).length > 0;
  if (json.trim() === '') return hasFields ? JSON.stringify(fields) : undefined;
  if (hasFields) throw new z.errors.Error(`Fill in either ${label} or ${label} as JSON, not both.`);
  try {
    JSON.parse(json.trim());
  } catch (error) {
    throw new z.errors.Error(`${label} as JSON is not valid JSON: ${(error as Error).message}`);
  }
  return json.trim();
}
